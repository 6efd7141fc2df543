"""Replies from a tuned model: drawing and ranking candidates, and the terminal, web page and server."""

from .chatbot import Chatbot
from .ranking import Candidate

__all__ = ["Candidate", "Chatbot"]
