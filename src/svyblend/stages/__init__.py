"""Stages: tables in, tables out, each with its own settings."""
