topology: pair
description: Two agents and one conversation.
agents:
  - orion
  - lumeyon
edges:
  - [orion, lumeyon]
