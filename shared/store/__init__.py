"""Tables, migrations, the batch ledger and the review queue."""
