# Opens Redis and Postgres to a producer on the host and to workers on other machines.
# It is refused unless both passwords are set. See docs/cluster.md.
services:
  redis:
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env, as docs/cluster.md shows}
    ports:
      - ${OPEN_ADDRESS:-0.0.0.0}:6379:6379

  postgres:
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, as docs/cluster.md shows}
    ports:
      - ${OPEN_ADDRESS:-0.0.0.0}:5432:5432
    # The image sets the password only on a new volume. An older one would keep the default
    # password behind an open port, so it is replaced before the server listens.
    user: postgres
    command:
      - sh
      - -ec
      - |
        if [ -s "$$PGDATA/PG_VERSION" ]; then
          printf 'ALTER ROLE postsort PASSWORD $$quoted$$%s$$quoted$$\n' "$$POSTGRES_PASSWORD" |
            postgres --single -c exit_on_error=on postgres > /dev/null
        fi
        exec docker-entrypoint.sh postgres
