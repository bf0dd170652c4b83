// The pieces that this page holds: the one on screen first, then those loaded behind it.
//
// Only the keyer's own keys take the first piece away. What the server sends goes behind it.

import { post, randomKey, server } from "./server.js";
import { Zoom } from "./zoom.js";

const HAND_SIZE = 3;
const MOST_SKIPPED = 500;
const LONGEST_OUTAGE_SECONDS = 86_400;
// An outage began a little before it was noticed, and the other pages need a moment to be back.
const OUTAGE_SLACK_SECONDS = 3;

export class Hand {
  #outbox;
  #onChange;
  #queued = false;
  desk = randomKey();
  pieces = [];
  skipped = [];
  job = null;
  // Whether the server had nothing more to give when it was last asked.
  exhausted = false;
  trouble = null;
  refilledAt = 0;

  constructor(outbox, onChange) {
    this.#outbox = outbox;
    this.#onChange = onChange;
  }

  get current() {
    return this.pieces[0] ?? null;
  }

  drop(piece) {
    this.pieces = this.pieces.filter((held) => held.id !== piece.id);
  }

  putFirst(piece) {
    this.drop(piece);
    this.pieces.unshift(piece);
  }

  putNext(piece) {
    if (piece === this.current) return;
    this.drop(piece);
    this.pieces.splice(1, 0, piece);
  }

  skip() {
    this.skipped = [...this.skipped, this.pieces.shift().id].slice(-MOST_SKIPPED);
    this.refill();
  }

  recallSkipped() {
    if (!this.exhausted) return;
    this.skipped = [];
    this.refill();
  }

  keepTo(job) {
    this.job = job;
    this.exhausted = false;
    this.pieces = this.pieces.filter((piece) => piece.returned || this.#wanted(piece));
    this.refill();
  }

  // Renews the claims on the pieces in hand, gives up all others and claims more.
  refill() {
    if (this.#queued) return;
    this.#queued = true;
    this.#outbox.inTurn(async () => {
      this.#queued = false;
      // A claim would give up the pieces whose answers wait behind it.
      if (this.#outbox.size) return this.refill();
      this.refilledAt = performance.now();
      try {
        await this.#claim();
        this.trouble = null;
      } catch (error) {
        this.trouble = error;
      }
      this.#onChange();
    });
  }

  release() {
    post("api/claim", { desk: this.desk, want: 0 }).catch(() => {});
  }

  async #claim() {
    const want = Math.max(0, HAND_SIZE - this.pieces.length);
    const holding = this.pieces.map((piece) => piece.id);
    const { desk, job, skipped } = this;
    const { pieces, lost } = await post("api/claim", { desk, job, skipped, holding, want, outage: outageSeconds() });
    server.awaySince = null;
    await Promise.all(pieces.map(loadPiece));
    if (want) this.exhausted = pieces.length < want;
    for (const piece of this.pieces) piece.lost = lost.includes(piece.id);
    const fresh = pieces.filter(
      (piece) => this.#wanted(piece) && !this.pieces.some((held) => held.id === piece.id),
    );
    const behind = [...this.pieces.slice(1).filter((piece) => piece.returned || !piece.lost), ...fresh];
    behind.sort((one, other) => Boolean(other.returned) - Boolean(one.returned) || other.urgent - one.urgent);
    this.pieces = [...this.pieces.slice(0, 1), ...behind];
  }

  #wanted(piece) {
    return this.job === null || piece.job === this.job;
  }
}

function outageSeconds() {
  if (server.awaySince === null) return 0;
  const seconds = Math.max(0, Math.ceil((Date.now() - server.awaySince) / 1000));
  return Math.min(seconds + OUTAGE_SLACK_SECONDS, LONGEST_OUTAGE_SECONDS);
}

// Readies a piece as the server sent it, so that showing it takes no time.
export async function loadPiece(piece) {
  piece.turned = 0;
  piece.typed = "";
  piece.scan = await loadScan(piece.image, "The scanned piece");
  piece.closeUpScan = Object.assign(piece.scan.cloneNode(), { alt: "The likely code" });
  if (piece.box) await piece.closeUpScan.decode().catch(() => {});
  piece.zoom = new Zoom(piece.scan, piece.box, piece.doubt);
  if (piece.other_image) {
    const scan = await loadScan(piece.other_image, "The other side");
    piece.other = { scan, turned: 0, box: null, doubt: null, zoom: new Zoom(scan) };
  }
  return piece;
}

// The two sides change places, each with its own turn and zoom.
export function flip(piece) {
  const { other } = piece;
  for (const key of Object.keys(other)) [piece[key], other[key]] = [other[key], piece[key]];
  piece.flipped = !piece.flipped;
}

async function loadScan(src, alt) {
  const scan = Object.assign(new Image(), { src, alt });
  await scan.decode().catch(() => (scan.alt = "The stored image cannot be shown."));
  return scan;
}
