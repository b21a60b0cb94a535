"""Arguments in, one library call, words out."""
