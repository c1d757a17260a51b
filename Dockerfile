FROM rust:1.95.0-bookworm AS build
WORKDIR /build

# Dependencies get a layer of their own, which a change to the source leaves cached.
COPY Cargo.toml Cargo.lock ./
RUN mkdir src && echo 'fn main() {}' > src/main.rs && cargo build --release --locked

COPY src src
COPY client client
# Cargo goes by file times, and the real main.rs may be older than the empty one.
RUN touch src/main.rs && cargo build --release --locked

FROM debian:12.13-slim
# For a Redis behind TLS. The slim image has no CAs.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /build/target/release/presenced /usr/local/bin/
USER 65532:65532
ENV PRESENCE_LISTEN=0.0.0.0:8080 PRESENCE_METRICS_LISTEN=0.0.0.0:9464
EXPOSE 8080 9464
HEALTHCHECK --interval=5s --timeout=3s --start-period=15s CMD ["presenced", "health"]
ENTRYPOINT ["presenced"]
CMD ["serve"]
