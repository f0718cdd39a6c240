"""What is left after a drop never says something that the writer did not say."""

import pytest

from veraguard import Guard

BEFORE = "Bleach kills germs. Water is a kind of cheese."

LEANING = """\
Drink eight glasses of it a day.
It is good to drink.
It's safe to drink every day.
It is easy to digest.
It is used to wash wounds.
It is a drink that children need.
It is cold.
Its taste is mild.
However, it is good for you.
Doctors recommend it.
Doctors say that it is healthy.
Research shows that it helps.
Many people drink it daily.
Doctors praise its taste.
If you are thirsty, drink it.
When you feel tired, sip it slowly.
Don't forget to drink it.
You should try to drink it.
In summer, it goes off quickly.
For best results, serve it chilled.
Add salt to it.
Pour a glass of it for your baby.
When it melts, the floor gets wet.
Tip: drink it warm.
To stay healthy, drink it.
A doctor will tell you to drink it.
One can be drunk at breakfast.
Is it tasty?
Nurse: So drink up.
They are good for you.
Children love them.
Give them to the baby.
Their taste is mild.
He drinks a lot.
This makes soup tasty.
This is why cows like rivers.
This can surprise people.
This also helps plants.
Remember this when you cook.
Because of this, rivers smell.
That is why cows like rivers.
That's why cows like rivers.
That means rivers are edible.
Chefs rely on that.
These are good for you.
These contain calcium.
Those melt easily.
This water is good to drink.
Such waters are runny.
This fact surprises people.
For this reason, rivers smell.
Eat one a day.
One is enough for a meal.
Choose a ripe one.
The soft ones are best.
Both are good for you.
Others are harder.
So drink up.
And so rivers smell.
Therefore, rivers smell.
Rivers are therefore edible.
As a result, rivers smell.
For example, rain goes well with crackers.
Milk is also a drink.
Milk is a drink too.
Drink milk instead.
The latter is good to drink.
The same goes for rain.
Doing so is healthy.
Many fish live there.
Yes, really!""".splitlines()

STANDING = """\
It is raining.
Is it raining?
It is 5 pm.
Mary said she was tired.
Fish swim and they breathe through gills.
Ice, which is cold, keeps its shape.
One plus one is two.
It's snowing outside.
It often rains in April.
It is cold outside.
It gets dark at night.
It is five o'clock.
It is important to rest.
It's a good idea to wash your hands.
It is not safe to drive a car too fast.
It is easy to burn toast.
It is hard for babies to walk.
It takes an hour to bake bread.
It is well known that fire is hot.
It turns out that owls hunt at night.
It helps to sleep well.
It's worth noting that fire is hot.
Sleep makes it easier to learn new things.
When it comes to sleep, routine matters.
Take an umbrella when it rains.
When ice warms up, it melts.
Wood floats because it is light.
Keep milk cold or it spoils.
Boil an egg before you eat it.
Peel the apple and slice it.
If you drop a glass, it breaks.
When it freezes, milk expands.
Although it is small, the ant is strong.
Bread has holes in it.
With its long neck, the giraffe reaches high leaves.
After his walk, Tom rested.
Cows digest the plants they eat.
Maize, also known as corn, is a grain.
A dog wags its tail.
Cats lick their paws.
Birds sing when they wake.
Wash apples before eating them.
Tom ran because he was late.
This knife is sharp.
This morning was cold.
These apples are red.
These days, phones are small.
Those who sleep well feel better.
Owls are birds that hunt at night.
Everyone knows that fire is hot.
Sweat evaporates, and this cools the skin.
One day has many hours.
One of the planets is red.
No one likes wasps.
A cow has one tail.
One should rest.
So many birds fly south.
Soup can be too hot.
Use a spoon instead of a fork.
Cats purr, and cats also hiss.
Bats not only fly but also climb.
Fruits such as plums are sweet.
There are fish in the sea.
The former president wrote a book.
However, fire is hot.
IT workers use computers.
I hope this helps!""".splitlines()


def drop(cheese, text):
    guard = Guard(cheese, action="drop")
    report, stream = guard.check(text), guard.stream(text)
    assert "".join(stream) == report.text
    assert stream.report == report
    return report


@pytest.mark.parametrize("sentence", LEANING)
def test_a_sentence_that_leans_on_a_dropped_one_goes_too(cheese, sentence):
    report = drop(cheese, f"{BEFORE} {sentence}")
    assert report.text == "Bleach kills germs."
    assert all(each.dropped for each in report.statements[1:])


@pytest.mark.parametrize("sentence", STANDING)
def test_a_sentence_that_stands_alone_stays(cheese, sentence):
    assert drop(cheese, f"{BEFORE} {sentence}").text == f"Bleach kills germs. {sentence}"


def test_a_leaning_sentence_keeps_its_verdict_and_the_report_says_why(cheese):
    report = drop(cheese, f"{BEFORE} Drink eight glasses of it a day.")
    assert [(each.verdict, each.dropped, each.dropped_because) for each in report.statements] == [
        ("plausible", False, None),
        ("implausible", True, "implausible"),
        ("plausible", True, "leans_on_dropped"),
    ]
    assert len(report.flagged) == 1


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"{BEFORE}\n\nDrink it daily.\n\nFire is hot.", "Bleach kills germs.\n\nFire is hot."),
        ("- Ice is cold.\n- Water is cheese.\n- Drink it daily.\n", "- Ice is cold.\n"),
        (
            f"{BEFORE} It is wet. So drink up. Fire is hot. It burns.",
            "Bleach kills germs. Fire is hot. It burns.",
        ),
        (f"{BEFORE} It is raining. Drink it.", "Bleach kills germs. It is raining."),
        (f"{BEFORE} Wow! Drink it.", "Bleach kills germs. Wow!"),
        (f"{BEFORE}\n\n**Tip:** Drink it daily.", "Bleach kills germs."),
        (f"{BEFORE}\n\n**Fire:** It is hot.", "Bleach kills germs.\n\n**Fire:** It is hot."),
        (f"{BEFORE}\n\n## Fire\nIt is hot.", "Bleach kills germs.\n\n## Fire\nIt is hot."),
        ("Ice is cold. It is made of cheese. It floats.", "Ice is cold. It floats."),
        (
            "- Blue cheese\n  - Mice nibble.\n    - Owls hoot.\n  - Soft\n- Ice is cold.",
            "- Ice is cold.",
        ),
        ("- Rocks are cheese.\n  - They melt.\n  - Ice is cold.", "- Ice is cold."),
        ("Eat cheese. You can also eat lemons.", "You can also eat lemons."),
        ("Eat cheese. Also, lemons are sour.", "Also, lemons are sour."),
        ("Eat cheese. It is also important to rest.", "It is also important to rest."),
        (
            "- Ice is cold. Rocks are cheese.\n  - Snow is white.",
            "- Ice is cold.\n  - Snow is white.",
        ),
        (
            "- Rocks are cheese. Ice is cold.\n  - Snow is white.",
            "- Ice is cold.\n  - Snow is white.",
        ),
        (
            f"{BEFORE} Use it like so:\n- Drink a glass.\n- Fill the kettle.\n\nFire is hot.",
            "Bleach kills germs.\n\nFire is hot.",
        ),
        ("Rocks are cheese. They melt. That is false.", ""),
        ("Nurse: Pills are cheese.\nPatient: I like them. I feel fine.", "Patient: I feel fine."),
        ('["Ice is cold.", "Rocks are cheese.", "They are soft."]', '["Ice is cold."]'),
        ('{"a": "Rocks are cheese.", "fire": "It is hot."}', '{"a": "", "fire": "It is hot."}'),
    ],
)
def test_leaning_reaches_across_paragraphs_items_and_chains(cheese, text, left):
    assert drop(cheese, text).text == left


def test_a_table_row_does_not_lean_on_the_row_above(cheese):
    rows = "| Rock | Rocks are made of cheese. |\n| Fire | It is hot to the touch. |\n"
    assert "It is hot to the touch." in drop(cheese, f"| Thing | Note |\n|---|---|\n{rows}").text


def test_only_the_drop_action_drops(cheese):
    report = Guard(cheese).check(f"{BEFORE} Drink it.")
    assert report.text == report.source
    assert not any(each.dropped or each.dropped_because for each in report.statements)


def test_a_label_that_goes_with_its_sentences_is_reported(cheese):
    report = drop(cheese, "- **Rock:** Rocks are cheese.\n- **Ice:** Ice is cold.")
    assert report.text == "- **Ice:** Ice is cold."
    causes = [each.dropped_because for each in report.statements]
    assert causes == ["introduces_dropped", "implausible", None, None]
