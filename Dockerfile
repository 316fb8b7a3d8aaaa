# DuckDB publishes its library as an npm package.
FROM node:26-bookworm-slim AS duckdb
COPY scripts/fetch-duckdb /usr/local/bin/
RUN fetch-duckdb /opt/duckdb

FROM rust:1.100-bookworm AS build
COPY --from=duckdb /opt/duckdb /opt/duckdb
WORKDIR /src
COPY . .
RUN make build DUCKDB_LIB_DIR=/opt/duckdb

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --create-home tablefile \
    && ln -s /opt/tablefile/tablefile /usr/local/bin/tablefile
COPY --from=build /src/target/release/tablefile /src/target/release/libduckdb.so /src/LICENSE /opt/tablefile/
COPY --from=duckdb /opt/duckdb/LICENSE /opt/tablefile/LICENSE.duckdb
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532
# A job writes only here and to its destination, so the root can be read-only.
VOLUME /tmp
WORKDIR /tmp
ENTRYPOINT ["tablefile"]
