"""Replies from a tuned model: drawing and ranking candidates."""

from .chatbot import Chatbot
from .ranking import Candidate

__all__ = ["Candidate", "Chatbot"]
