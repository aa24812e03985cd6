"""The actions: the six tools, a brain's own, the owner's, and the registry through which every face calls them."""
