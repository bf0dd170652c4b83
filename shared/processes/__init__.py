"""Start, watch and end child processes. No other part of postsort forks."""
