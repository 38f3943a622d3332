#pragma once

bool is_letter(char character);
