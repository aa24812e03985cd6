"""What agents keep and send as files: their task queues, their mail, and letters between rooms."""
