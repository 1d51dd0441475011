"""Mongoose runs. docs/formats/mongoose.md says what is read and what is guessed."""

from workbench.readers.mongoose.reader import MongooseReader

__all__ = ["MongooseReader"]
