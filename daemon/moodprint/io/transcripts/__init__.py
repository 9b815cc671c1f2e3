"""Reading transcripts: tables, scripts, subtitles and the text export."""
