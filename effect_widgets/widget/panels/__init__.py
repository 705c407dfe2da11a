"""The panels of the widget. Each displays the settings in ``sync_controls``, and results in ``show_view_data``."""
