"""Generated DICOM pictures, cines and series."""

import os

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from support.scans import GEOMETRIES, VOXELS

FRAME_OF_REFERENCE = "1.2.3.2"


def _study():
    """Each test has a study of its own, as their folders lie side by side."""
    return uid.generate_uid(entropy_srcs=[os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]])


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def save_dicom(path, frames, **attributes):
    """Take [k, j, i] or [k, j, i, sample]; by default, an ultrasound image."""
    is_colour, is_cine = frames.ndim == 4, len(frames) > 1
    dataset = item(
        SOPClassUID=uid.UltrasoundMultiFrameImageStorage if is_cine else uid.UltrasoundImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID=_study(),
        SeriesInstanceUID="1.2.3.3",
        Modality="US",
        PatientID="P1",
        PatientName="Doe^Jane",
        Rows=frames.shape[1],
        Columns=frames.shape[2],
        SamplesPerPixel=3 if is_colour else 1,
        PhotometricInterpretation="RGB" if is_colour else "MONOCHROME2",
        BitsAllocated=8 * frames.itemsize,
        BitsStored=8 * frames.itemsize,
        HighBit=8 * frames.itemsize - 1,
        PixelRepresentation=int(frames.dtype.kind == "i"),
        PixelData=frames.tobytes(),
        **({"PlanarConfiguration": 0} if is_colour else {}),
        **({"NumberOfFrames": len(frames)} if is_cine else {}),
    )
    dataset.update(attributes)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, write_like_original=False)
    return path


def region(centimetres=0.01, right=61, bottom=44, **attributes):
    """An ultrasound region."""
    defaults = {"RegionSpatialFormat": 1, "PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3}
    return item(
        PhysicalDeltaX=centimetres,
        PhysicalDeltaY=centimetres,
        RegionLocationMaxX1=right,
        RegionLocationMaxY1=bottom,
        **defaults | attributes,
    )


def save_series(folder, phases=(VOXELS,), geometry=GEOMETRIES["oblique"], number=1, **attributes):
    """Write an MR series of [i, j, k] phases, under shuffled names with no extension. Return the files in order."""
    planes = [(voxels, k) for voxels in phases for k in range(voxels.shape[2])]
    names = np.random.default_rng(number).permutation(len(planes))
    return [
        save_dicom(
            folder / f"IM{number}_{name}",
            voxels[:, :, k].T[None],
            **{"SOPClassUID": uid.MRImageStorage, "InstanceNumber": index + 1}
            | _series(number)
            | _position(geometry, k)
            | _orientation(geometry)
            | _measures(geometry)
            | attributes,
        )
        for index, (name, (voxels, k)) in enumerate(zip(names, planes, strict=True))
    ]


def save_enhanced(path, phases=(VOXELS,), geometry=GEOMETRIES["oblique"]):
    """Write one Enhanced MR file, with its frames in reverse order."""
    frames = [(time, k) for k in range(phases[0].shape[2]) for time in range(len(phases))][::-1]
    shared = item(
        PlaneOrientationSequence=[item(**_orientation(geometry))], PixelMeasuresSequence=[item(**_measures(geometry))]
    )
    return save_dicom(
        path,
        np.stack([phases[time][:, :, k].T for time, k in frames]),
        SOPClassUID=uid.EnhancedMRImageStorage,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[
            item(
                PlanePositionSequence=[item(**_position(geometry, k))],
                FrameContentSequence=[item(TemporalPositionIndex=time + 1)],
            )
            for time, k in frames
        ],
        **_series(1),
    )


def _series(number):
    return {
        "Modality": "MR",
        "SeriesInstanceUID": f"1.2.3.4.{number}",
        "SeriesNumber": number,
        "SeriesDescription": "dynamic",
        "FrameOfReferenceUID": FRAME_OF_REFERENCE,
    }


def _position(geometry, k):
    return {"ImagePositionPatient": (geometry.affine @ [0, 0, k, 1])[:3].round(6).tolist()}


def _orientation(geometry):
    return {"ImageOrientationPatient": np.reshape(geometry.direction, (3, 3)).T[:2].ravel().round(8).tolist()}


def _measures(geometry):
    return {"PixelSpacing": [geometry.spacing[1], geometry.spacing[0]], "SliceThickness": geometry.spacing[2]}
