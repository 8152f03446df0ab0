"""SAM 2.1 tiny as an app for the stock MONAI Label server, with the last image's embedding kept."""

import tempfile
from functools import lru_cache

import numpy as np
import SimpleITK as sitk
import torch
from monailabel.interfaces.app import MONAILabelApp
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from PIL import Image
from transformers import Sam2Model, Sam2Processor

WEIGHTS = "facebook/sam2.1-hiera-tiny"


class Sam(InferTask):
    def __init__(self):
        super().__init__(InferType.DEEPGROW, ["tumor"], 2, "SAM 2.1 tiny, zero-shot")
        self.model, self.processor = Sam2Model.from_pretrained(WEIGHTS).eval(), Sam2Processor.from_pretrained(WEIGHTS)
        self.embed = lru_cache(maxsize=1)(self.embed)

    def is_valid(self):
        return True

    def embed(self, path):
        inputs = self.processor(images=Image.open(path).convert("RGB"), return_tensors="pt")
        return self.model.get_image_embeddings(inputs["pixel_values"]), inputs["original_sizes"]

    @torch.inference_mode()
    def __call__(self, request):
        embeddings, sizes = self.embed(request["image"])
        points = [click[:2] for click in request["foreground"] + request["background"]]
        labels = [1] * len(request["foreground"]) + [0] * len(request["background"])
        prompt = self.processor(
            input_points=[[points]], input_labels=[[labels]], original_sizes=sizes, return_tensors="pt"
        )
        result = self.model(
            input_points=prompt["input_points"],
            input_labels=prompt["input_labels"],
            image_embeddings=embeddings,
            multimask_output=len(points) == 1,
        )
        best = result.pred_masks[:, :, [result.iou_scores.argmax()]]
        mask = self.processor.post_process_masks(best, sizes)[0][0].numpy().astype(np.uint8)
        with tempfile.NamedTemporaryFile(suffix=".nrrd", delete=False) as file:
            sitk.WriteImage(sitk.GetImageFromArray(mask), file.name)
        return file.name, {}


class SamApp(MONAILabelApp):
    def init_infers(self):
        return {"sam": Sam()}
