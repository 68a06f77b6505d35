# A lab node from a real EL8 image, on any architecture that the image has.
ARG BASE
FROM ${BASE}

# What a minimal installation has and a container image lacks.
RUN dnf -y --setopt=install_weak_deps=False install \
        systemd dbus openssh-server openssh-clients shadow-utils hostname iproute procps-ng findutils \
    && dnf clean all

COPY image/node.sh /build/
RUN sh /build/node.sh && rm -r /build

STOPSIGNAL SIGRTMIN+3
CMD ["/usr/lib/systemd/systemd"]
