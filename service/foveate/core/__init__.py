"""Schedules jobs and runs them on a back end. It knows no socket, process or file format."""
