-- The gateway owns its database but is no superuser, whom row-level security would not bind.
\getenv password DATABASE_PASSWORD
CREATE ROLE gateway LOGIN PASSWORD :'password';
CREATE DATABASE gateway OWNER gateway;
