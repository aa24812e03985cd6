topology: star
description: The first agent talks to all the others.
agents:
  - orion
  - lumeyon
  - lyra
  - keystone
  - sentinel
  - vanguard
  - carina
  - pulsar
  - cadence
  - rhino
edges:
  - [orion, lumeyon]
  - [orion, lyra]
  - [orion, keystone]
  - [orion, sentinel]
  - [orion, vanguard]
  - [orion, carina]
  - [orion, pulsar]
  - [orion, cadence]
  - [orion, rhino]
