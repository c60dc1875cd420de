from . import diagrams as diagrams
from . import tour as tour
from .chat_setup import ChatSetup as ChatSetup
from .checks import check as check
from .lesson import Lesson as Lesson
from .rating_widget import RatingWidget as RatingWidget
from .ratings import pool_ratings as pool_ratings
