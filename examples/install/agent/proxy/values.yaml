# The key "url" of this Secret holds the URL, with its password.
proxySecret: proxy-login
