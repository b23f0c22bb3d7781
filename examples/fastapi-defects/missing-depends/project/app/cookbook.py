from pydantic import BaseModel


class Recipe(BaseModel):
    slug: str
    minutes: int
    ingredients: list[str]


RECIPES = [
    Recipe(slug="flatbread", minutes=25, ingredients=["flour", "salt"]),
    Recipe(slug="omelette", minutes=10, ingredients=["egg", "salt"]),
    Recipe(slug="pancakes", minutes=20, ingredients=["egg", "flour", "milk"]),
]


def ingredients() -> list[str]:
    return sorted({name for recipe in RECIPES for name in recipe.ingredients})
