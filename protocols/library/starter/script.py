"""Halves the exposure until the accuracy suffers."""


def main(lab, images=50, least=0.9):
    """The keywords are the protocol's parameters, which --set changes."""
    lab.upload_masks(file="masks/afnn.npz")
    for milliseconds in (1000, 500, 250, 125):
        exposure = f"{milliseconds} ms"
        with lab.condition(exposure=exposure):
            result = lab.classify(
                # A setting is chosen on training images, never on the test images.
                dataset={"name": "mnist", "split": "train", "count": images},
                random_phase={"incoherence": 0.49},
                exposure=exposure,
            )
        if result["accuracy"] < least:
            break
