"""Studies from a PACS over DICOMweb, with labels going back as DICOM SEG."""
