"""Times our engines, the stock engines and PyTorch side by side. Run scripts/benchmark."""
