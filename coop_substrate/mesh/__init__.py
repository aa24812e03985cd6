"""Turn-taking conversations on a graph, in the files that lumeyon/agent-chat uses."""
