"""The kinds of appliance that people see, with their names."""

UNKNOWN = "unknown"
TYPE_NAMES = {
    "fridge": "Fridge or freezer",
    "kettle": "Kettle",
    "microwave": "Microwave",
    "toaster": "Toaster",
    "dishwasher": "Dishwasher",
    "washing_machine": "Washing machine",
    "tumble_dryer": "Dryer",
    "oven": "Oven or stove",
    "water_heater": "Water heater or shower",
    "heat_pump": "Heat pump or air conditioner",
    "space_heater": "Space heater",
    "ev_charger": "Car charger",
}
