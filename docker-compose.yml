# docker compose up -d      against your master, once secrets/ is filled as docs/install.md says
# docker compose up demo    against a simulated fleet
name: saltern

x-saltern: &saltern
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 2m

services:
  saltern:
    <<: *saltern
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    ports: ["127.0.0.1:8080:8080"]
    environment:
      SALTERN_SALT_URL: ${SALTERN_SALT_URL:-}
      SALTERN_SALT_USERNAME: ${SALTERN_SALT_USERNAME:-saltern}
      SALTERN_PUBLIC_URL: ${SALTERN_PUBLIC_URL:-}
      SALTERN_TRUSTED_PROXIES: ${SALTERN_TRUSTED_PROXIES:-}
      SALTERN_DATABASE_URL: postgres://saltern@postgres/saltern
      SALTERN_DATABASE_PASSWORD_FILE: /run/secrets/database-password
      SALTERN_ADMIN_PASSWORD_FILE: /run/secrets/admin-password
      SALTERN_SALT_PASSWORD_FILE: /run/secrets/salt-password
      SALTERN_SALT_CA_FILE: /run/secrets/salt-ca
    secrets: [admin-password, database-password, salt-ca, salt-password]
    # It holds the secret key, which backups do not.
    volumes: ["saltern:/var/lib/saltern"]
    networks: [default, database]

  postgres:
    # A volume stays on the major version that made it; docs/backup.md says how to move.
    image: postgres:15-bookworm
    restart: unless-stopped
    shm_size: 512m
    environment:
      POSTGRES_USER: saltern
      POSTGRES_PASSWORD_FILE: /run/secrets/database-password
    secrets: [database-password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      # Over TCP, because the server that sets the database up answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, saltern]
      interval: 5s
      start_period: 1m

  demo:
    <<: *saltern
    profiles: [demo]
    command: [demo]
    shm_size: 512m
    environment:
      SALTERN_LISTEN: ":8081"
    ports: ["127.0.0.1:8081:8081"]
    volumes: ["demo:/var/lib/saltern"]

networks:
  database:
    internal: true

volumes:
  saltern:
  postgres:
  demo:

secrets:
  admin-password:
    file: secrets/admin-password
  database-password:
    file: secrets/database-password
  salt-ca:
    file: secrets/salt-ca.pem
  salt-password:
    file: secrets/salt-password
