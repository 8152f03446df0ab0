# tumorlabel beside an Orthanc PACS, both on this machine's loopback address. See docs/pacs.md.
services:
  orthanc:
    image: orthancteam/orthanc:25.12.3
    ports:
      - 127.0.0.1:8042:8042
    environment:
      DICOM_WEB_PLUGIN_ENABLED: "true"
      ORTHANC__AUTHENTICATION_ENABLED: "true"
      ORTHANC__DICOM_SERVER_ENABLED: "false"
      ORTHANC__REGISTERED_USERS: '{"tumorlabel": "${PACS_PASSWORD:?choose a password for the PACS}"}'
    volumes:
      - pacs:/var/lib/orthanc/db
    restart: unless-stopped

  tumorlabel:
    build: .
    command: [serve, http://orthanc:8042/dicom-web, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:8000:8000
    environment:
      TUMORLABEL_PACS_USER: tumorlabel
      TUMORLABEL_PACS_PASSWORD: ${PACS_PASSWORD:?choose a password for the PACS}
    volumes:
      - workspace:/workspace
    depends_on: [orthanc]
    # The first start can come before Orthanc listens.
    restart: unless-stopped

volumes:
  pacs:
  workspace:
