"""The six tools, a file each, and the registry through which every interface calls them."""
