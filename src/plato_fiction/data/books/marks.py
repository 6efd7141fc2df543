def strip_marks(blocks: list[str]) -> list[str]:
    return [block.replace("_", "") if "_" in block else block for block in blocks]
