"""Entry point for driving a real notebook server on loopback from headless Chromium.

The browser tests, the host tests, the latency benchmark and the script that records the README's images use it.
"""

from tests.browser.notebook_driver.chromium import find_chromium, launch_browser
from tests.browser.notebook_driver.notebook_page import (
    KERNEL_IS_READY_JS,
    RUN_CODE_JS,
    SLOW_IMPORT_MESSAGE,
    TIMEOUT_MS,
    ClassicNotebookPage,
    NotebookPage,
)
from tests.browser.notebook_driver.notebook_server import NotebookServer

__all__ = [
    "KERNEL_IS_READY_JS",
    "MOCK_COLAB_CODE",
    "RUN_CODE_JS",
    "SLOW_IMPORT_MESSAGE",
    "TIMEOUT_MS",
    "ClassicNotebookPage",
    "NotebookPage",
    "NotebookServer",
    "find_chromium",
    "launch_browser",
]

MOCK_COLAB_CODE = """import sys, threading, types, ipywidgets
colab = types.ModuleType('google.colab')
colab.output = types.SimpleNamespace(enable_custom_widget_manager=lambda: None)
sys.modules['google.colab'] = colab
original_send = ipywidgets.Widget._send
def send_from_main_thread_only(*args, **kwargs):
    if threading.current_thread() is threading.main_thread():
        original_send(*args, **kwargs)
ipywidgets.Widget._send = send_from_main_thread_only
"""
"""Kernel code that installs a mock ``google.colab``, and drops widget updates sent by background threads."""
