"""What is minimized: families, penalties and standardization. Nothing here sees a row."""

GAP_FLOOR = 1e-6
"""The gap is (F − F*)/max(F*, GAP_FLOOR·F₀), so that it has a meaning when the fit is exact."""
