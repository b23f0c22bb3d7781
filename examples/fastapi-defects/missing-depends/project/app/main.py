"""A cookbook."""

from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException

from app import cookbook
from app.paging import Page

app = FastAPI()


@app.get("/recipes")
def list_recipes(page: Page) -> list[cookbook.Recipe]:
    return page.of(cookbook.RECIPES)


@app.get("/recipes/{slug}")
def read_recipe(slug: str) -> cookbook.Recipe:
    for recipe in cookbook.RECIPES:
        if recipe.slug == slug:
            return recipe
    raise HTTPException(404, "No such recipe.")


@app.get("/ingredients")
def list_ingredients(page: Annotated[Page, Depends()]) -> list[str]:
    return page.of(cookbook.ingredients())
