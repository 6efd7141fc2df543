"""Replies from a tuned model: looking things up in books, and drawing and ranking candidates."""

from .chatbot import Chatbot
from .lookup import Library, Passage, with_passages
from .ranking import Candidate

__all__ = ["Candidate", "Chatbot", "Library", "Passage", "with_passages"]
