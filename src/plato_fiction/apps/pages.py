"""How the web pages look and are served."""

from typing import Any

import gradio as gr

_CSS = """
.plain-text { white-space: pre-wrap; overflow-wrap: anywhere; }
.ranked table { width: 100%; }
.ranked caption { text-align: left; font-weight: 600; }
.ranked th, .ranked td { padding: 4px 6px !important; vertical-align: top; white-space: nowrap; }
@media (max-width: 720px) {
  .ranked tr { display: flex; flex-wrap: wrap; padding: 0 !important; border-width: 1px 0 0 !important; }
  .ranked table, .ranked th, .ranked td { border: 0 !important; }
  .ranked tr > :nth-child(2) { order: 1; width: 100%; }
  .one-of-2 { height: 36vh !important; }
}
"""


def launch(page: gr.Blocks, *, host: str = "127.0.0.1", port: int | None = None, **options: Any) -> None:
    """Serve a page with the system's own fonts, so that it fetches nothing from elsewhere."""
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]).set(
        block_info_text_color="*neutral_500",
        # White is hard to read on the theme's own orange.
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_dark="*primary_700",
        button_primary_background_fill_hover="*primary_800",
        button_primary_background_fill_hover_dark="*primary_800",
    )
    page.launch(
        server_name=host,
        server_port=port,
        share=False,
        show_error=True,
        footer_links=[],
        theme=theme,
        css=_CSS,
        **options,
    )
