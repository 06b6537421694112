# What a build uses of the official rust image: cargo, a C compiler and root certificates.
FROM legwork-stand-in/debian
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
COPY toolchain /usr/local
COPY roots.pem /etc/ssl/certs/ca-certificates.crt
ENV CARGO_HOME=/usr/local/cargo
