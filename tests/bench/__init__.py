"""`make bench`: keymoat beside other proxies, in the sealed network. docs/performance.md has the method."""
