"""Send each read and post to where its room lives: a folder here (`rooms`), or a chat service (`remote`)."""
