"""DICOM: headers, pixels, series and SEG."""
