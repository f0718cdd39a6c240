"""Model-written text that shows int8 each layer's typical input. Labels play no part."""

SAMPLE = (
    ("Dogs bark.", None),
    ("Snow is warm.", None),
    ("A spoon is not a vehicle.", None),
    ("Most chairs have four legs.", None),
    ("He combed his hair with a sofa.", None),
    ("Nobody can hold their breath for a week.", None),
    ("Priya locked the door before she left for work.", None),
    ("A pebble weighs more than a loaded lorry.", None),
    ("Plants never need any light to grow.", None),
    ("The lecture lasted 90 minutes, so it ended after lunch.", None),
    ("Bakers use yeast because it makes dough rise.", None),
    ("We drove the kettle to the airport and boarded a carrot.", None),
    ("Regular exercise can strengthen the heart, improve sleep and reduce everyday stress.", None),
    ("If you leave milk on a radiator overnight, it will usually freeze solid by morning.", None),
    ("It therefore rolls downhill.", "A ball is resting on a steep slope."),
    ("Tom would order the steak.", "Tom has been a vegetarian all his life."),
    ("Towels soak up water.", "What should I pack for a week at the beach?"),
    ("They are too small to see.", "Elephants live in herds."),
)
