# All six programs in one image. From the repository's root:
#
#   docker build --file deploy/Dockerfile --tag tagmill:0.1.0 .

FROM rust:1.95-bookworm AS build
ARG CARGO_ARGS=--release
WORKDIR /src
COPY . .
RUN scripts/release --into /out $CARGO_ARGS

# The same Debian release: its C library, libgcc and certificate authorities, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/bin /usr/local/bin
COPY --from=build /out/share/doc /usr/local/share/doc
USER 65532:65532
CMD ["tagmill", "--help"]
