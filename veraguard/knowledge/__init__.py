"""Answers multiple-choice questions with generated knowledge that the verifier has filtered."""

from veraguard.knowledge.files import read_questions
from veraguard.knowledge.filtering import filter_knowledge
from veraguard.knowledge.generation import Generator, Sampling
from veraguard.knowledge.local import TransformersGenerator
from veraguard.knowledge.pipeline import Pipeline
from veraguard.knowledge.questions import Question
from veraguard.knowledge.recorded import RecordedGenerator
from veraguard.knowledge.results import Answer, Knowledge
from veraguard.knowledge.server import ServerGenerator

__all__ = [
    "Answer",
    "Generator",
    "Knowledge",
    "Pipeline",
    "Question",
    "RecordedGenerator",
    "Sampling",
    "ServerGenerator",
    "TransformersGenerator",
    "filter_knowledge",
    "read_questions",
]
