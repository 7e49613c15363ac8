# The build context is the folder that holds the static binary; docs/install.md has the commands.
FROM scratch
COPY prune-guard /prune-guard
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/prune-guard"]
CMD ["serve"]
