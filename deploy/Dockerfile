# From the repository's root: docker build --file deploy/Dockerfile --tag redfarm:0.1.0 .
FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --release --locked --bin redfarm \
    && cp target/release/redfarm /redfarm \
    && mkdir /home-folder

# glibc and certificate authorities, with no shell. Script targets need an image that adds their interpreter.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /redfarm /usr/local/bin/redfarm
COPY --from=build /source/LICENSE-* /usr/share/doc/redfarm/
# A new Docker volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /home-folder /var/lib/redfarm
ENV REDFARM_HOME=/var/lib/redfarm
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/redfarm"]
