FIRST_ROUND = ("plan", "synthesize", "build")
SECOND_ROUND = ("probe", *FIRST_ROUND)
