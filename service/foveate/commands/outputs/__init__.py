"""Where the results of a job go, and how a job that was stopped goes on."""
