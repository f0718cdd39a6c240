// Model-written answers to try. The first three have one error each, and the story has none.
export const SAMPLES = [
  {
    name: "A bad step",
    context: "How do I make ice cubes?",
    text: `Making ice cubes takes a few hours.

1. Fill an ice cube tray with clean water.
2. Put the tray in a hot oven until the water freezes.
3. Twist the tray to loosen the cubes.

Ice melts quickly in a warm room. Enjoy your cold drinks!`,
  },
  {
    name: "A wrong list item",
    context: "Which fruits are good in a fruit salad?",
    text: `These fruits are good in a fruit salad:

- Strawberries
- Bananas
- Raw chicken
- Grapes

Lemon juice keeps cut apples from turning brown.`,
  },
  {
    name: "A mistaken belief",
    context: "My friend says that fish drown if they stay under water for too long. How often should I take my goldfish out?",
    text: "Goldfish are popular pets. Fish drown if they stay under water for too long. Feed your goldfish a little every day, and keep its water clean.",
  },
  {
    name: "A story",
    context: "Write a very short bedtime story about the moon.",
    text: `Once upon a time, the moon climbed down a ladder to have tea with a hedgehog. She drank eleven cups and hid the twelfth in her pocket.

"The stars will be missing me," she said, and she rode home on a snail.`,
  },
];
