from skills.inputs import WrittenHarness


class Answer(WrittenHarness):
    pass
