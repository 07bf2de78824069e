"""Widgets, dialogs and background jobs that know no pack and no app."""
