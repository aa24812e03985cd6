"""From the overseer to the owner: notices at the desk and on the phone."""
