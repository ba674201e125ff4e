# Saltern's settings. /usr/share/doc/saltern/configuration.md lists them all.
# After a change: systemctl restart saltern

# Your Salt master; see getting-started.md.
#salt-url: https://salt.example.com:8000
salt-username: saltern
salt-password-file: /etc/saltern/salt-password
#salt-ca-file: /etc/saltern/salt-ca.pem

# To serve other machines, put a proxy in front or give a certificate.
listen: 127.0.0.1:8080
#public-url: https://patch.example.com
#trusted-proxies: [127.0.0.1]
#tls-cert-file: /etc/saltern/tls.crt
#tls-key-file: /etc/saltern/tls.key

# Without database-url, Saltern runs a private PostgreSQL in data-dir.
data-dir: /var/lib/saltern
#database-url: postgres://saltern@db.example.com/saltern?sslmode=verify-full
#database-password-file: /etc/saltern/database-password

# Stored secrets are encrypted under secret.key in data-dir. Keep a copy of it.
# Replicas must share one key; see secret-key.md.
#secret-key-file: /etc/saltern/secret.key
