topology: petersen
description: Three neighbours each, and nobody more than two hops away.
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
  - [lumeyon, sentinel]
  - [sentinel, vanguard]
  - [vanguard, keystone]
  - [keystone, orion]
  - [orion, carina]
  - [lumeyon, lyra]
  - [sentinel, pulsar]
  - [vanguard, cadence]
  - [keystone, rhino]
  - [carina, pulsar]
  - [pulsar, rhino]
  - [rhino, lyra]
  - [lyra, cadence]
  - [cadence, carina]
