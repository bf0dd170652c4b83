"""What people would use instead of postsort. Each script sorts a folder into a `results` table."""
