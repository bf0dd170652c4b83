"""Take files that came over HTTP into a job: split them, find or open the job, and store them."""
